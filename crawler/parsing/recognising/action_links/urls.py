"""What a URL says about itself: whether it holds a command, names an article, or carries a one-time token."""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlsplit

from crawler.parsing.recognising.action_links.words import (
    Verb,
    command_in,
    is_plain_verb,
    only_reads,
    verb_at_either_end,
    words_of,
)

# The value of one of these parameters is a command.
_COMMAND_NAMES = re.compile(r".*action|do|act|op|operation|cmd|command|task|func|function|method|event|a")
# The value of one of these may be a command, and may also be the name of a view.
_VIEW_NAMES = re.compile(r"mode|page|p|view|route|r|controller|module|mod|module_name|go|step|type|sa")
# These hold a page's name or what a user has typed, so they may hold any word.
_SUBJECT_NAMES = re.compile(r"id|title|name|slug|topic|tags?|q|s|query|search|keywords?|term|word|ns|idx")
CSRF_NAMES = re.compile(
    r".*(csrf|xsrf|nonce).*|sectok|sesskey|authenticity_token|_token|form_?(key|token|hash)|security_?token"
    r"|__requestverificationtoken|atl_token|post_?key|my_post_key|logout(hash|key)"
)
# Sites also use these to sign an ordinary link, so they count only together with another sign.
_TOKEN_NAMES = re.compile(r"token|hash|auth|sig|signature|key|tok|t")
# What comes directly after one of these folders is the name of an article or a tag.
_ARTICLE_FOLDERS = re.compile(
    r".*wiki|doku\.php|docs?|blog|news|articles?|tags?|tagged|labels?|categor(y|ies)|search|glossary|dictionary"
)
# Under one of these folders, pages are often named after the command that they explain.
_REFERENCE_FOLDERS = re.compile(
    r"/(manual|reference|documentation|commands|functions|methods|statements"
    r"|docs/(api|cli|sql|stable|latest|v?\d+\.[\d.]+|v\d+))/"
)
# These hold documentation too, but an application may also keep its editable entries there.
_HELP_FOLDERS = re.compile(
    r"help|support|hilfe|aide|ayuda|ajuda|faqs?|handbook|guides?|tutorials?|how-?tos?|kb|knowledge-?base"
)
# Blogs and forums put a post's title at these places in its path.
_TITLED_POST = re.compile(
    r"/(19|20)\d\d/\d\d(/\d\d)?/[^/]+/?|/t/[^/]+-[^/]+/\d+/?|/questions/\d+/[^/]+-[^/]+/?"
)
_SPECIAL_PAGE = re.compile(r"(special|spezial|spécial|especial|speciale|speciaal|specjalna|служебная):", re.I)
_SCRIPT = re.compile(r"\.(php\d?|aspx?|ashx|jspa?|do|action|cgi|pl|cfm)$", re.I)
_PAGE_EXTENSION = re.compile(r"\.(html?|json)$", re.I)
_ID = re.compile(r"(?!(19|20)\d\d$)\d+|(?=.*\d)[0-9a-f-]{8,}", re.I)
_MONTH_OF_YEAR = re.compile(r"/(19|20)\d\d/\d\d?(/\d\d?)?(?=/)")


@dataclass(frozen=True, slots=True)
class UrlSigns:
    verb: Verb
    # Whether a verb that only may change something is aimed at an id, as in /posts/7/archive.
    is_aimed: bool
    has_id: bool
    # The verb that is its last segment, if that follows a folder and seldom names a page.
    final_verb: str
    # Whether it ends in ".html" and has no query.
    is_static: bool
    # Its verb, if it has one, or else its link's text, is probably the subject of an article.
    is_article: bool
    # The words of what may be the name of its page: its last segment, or a parameter such as "title".
    subjects: frozenset[str]
    # The names and values of the parameters that guard against request forgery, and of other tokens.
    csrf_tokens: frozenset[tuple[str, str]]
    other_tokens: frozenset[tuple[str, str]]
    opens_editor: bool
    only_reads: bool
    # The URL without its ids, which it shares with the links to other things of its kind.
    shape: str


@lru_cache(maxsize=2048)
def read_url(url: str) -> UrlSigns:
    parts = urlsplit(url)
    # A rendered page's hash route is a path too.
    route, _, route_query = parts.fragment.lstrip("!").partition("?")
    path = _MONTH_OF_YEAR.sub("", parts.path) + route
    segments = [unquote(segment).partition(";")[0] for segment in path.split("/") if segment]
    query = "&".join(filter(None, (parts.query.replace(";", "&"), route_query)))
    pairs = [(name, value) for name, value in parse_qsl(query, keep_blank_values=True)]
    has_id_in_query = any(_is_id_parameter(name.lower(), value) for name, value in pairs)
    is_post = not pairs and bool(_TITLED_POST.fullmatch(parts.path))
    is_article = is_post or (_is_article(segments, pairs) and not has_id_in_query)
    last_words = words_of(_without_extension(segments[-1])) if segments else []
    path_verb, is_aimed = (Verb.NONE, False) if is_article else _verb_in_path(segments, has_id_in_query)
    commands = [value for name, value in pairs if _COMMAND_NAMES.fullmatch(name.lower())]
    command_verb = max((verb_at_either_end(words_of(value)) for value in commands), default=Verb.NONE)
    has_id = has_id_in_query or any(map(_ID.fullmatch, segments))
    subjects = [value for name, value in pairs if _SUBJECT_NAMES.fullmatch(name.lower())]
    return UrlSigns(
        verb=max(path_verb, command_verb, *(_verb_in_parameter(name, value) for name, value in pairs)),
        is_aimed=is_aimed or (command_verb == Verb.MAY_CHANGE and (has_id or bool(subjects))),
        has_id=has_id,
        final_verb="".join(last_words) if len(segments) > 1 and is_plain_verb(last_words) else "",
        is_static=not pairs and parts.path.endswith((".html", ".htm")),
        is_article=is_article,
        subjects=frozenset("".join(words_of(text.rpartition(":")[2])) for text in subjects + _slug(segments)),
        csrf_tokens=frozenset(pair for pair in pairs if pair[1] and CSRF_NAMES.fullmatch(pair[0].lower())),
        other_tokens=frozenset(pair for pair in pairs if _is_other_token(*pair)),
        opens_editor=any(value.lower() == "edit" for value in commands),
        only_reads=only_reads(words_of(" ".join([*segments[-2:], *commands, *(name for name, _ in pairs)]))),
        shape=re.sub(r"\d+", "0", url),
    )


def _is_id_parameter(name: str, value: str) -> bool:
    return bool(_ID.fullmatch(value)) and name not in (
        "page",
        "p",
        "v",
        "version",
        "offset",
        "start",
        "limit",
    )


def _is_other_token(name: str, value: str) -> bool:
    return bool(_TOKEN_NAMES.fullmatch(name.lower())) and len(value) >= 8 and not value.isdecimal()


def _slug(segments: list[str]) -> list[str]:
    """The last segment but for an id, if it is long enough to be a title, as in /remove-wine-stains."""
    last = segments[-2:-1] if segments and _ID.fullmatch(segments[-1]) else segments[-1:]
    return [segment for segment in map(_without_extension, last) if len(words_of(segment)) > 1]


def _without_extension(segment: str) -> str:
    return _PAGE_EXTENSION.sub("", _SCRIPT.sub("", segment))


def _is_article(segments: list[str], pairs: list[tuple[str, str]]) -> bool:
    if not segments or _SCRIPT.search(segments[-1]) or any(map(_SPECIAL_PAGE.match, segments)):
        return False
    folders = [segment.lower() for segment in segments[:-1]]
    words = words_of(segments[-1])
    has_object = "all" in words or any(_SUBJECT_NAMES.fullmatch(name.lower()) for name, _ in pairs)
    is_in_reference = bool(_REFERENCE_FOLDERS.search(f"/{'/'.join(folders)}/"))
    if command_in(words) and has_object and not is_in_reference:
        return False
    if folders and _ARTICLE_FOLDERS.fullmatch(folders[-1]):
        follows_command = any(command_in(words_of(folder)) == Verb.CHANGES for folder in folders)
        return not (follows_command or _ID.fullmatch(segments[-1]))
    is_in_manual = is_in_reference or any(map(_HELP_FOLDERS.fullmatch, folders))
    # A manual's own pages can be deleted too, as by /help/7/delete or /help/delete/7.
    has_id = any(map(_ID.fullmatch, segments[-2:]))
    has_command = any(command_in(words_of(segment)) for segment in segments[-2:])
    # So can an entry that has a name instead of an id, as by /faq/shipping/delete.
    is_under_entry = not is_in_reference and len(folders) > 1 and bool(_HELP_FOLDERS.fullmatch(folders[-2]))
    return is_in_manual and not ((has_id and has_command) or (is_under_entry and is_plain_verb(words)))


def _verb_in_path(segments: list[str], has_id_in_query: bool) -> tuple[Verb, bool]:
    """The strongest verb in the path, and whether one stands directly beside an id."""
    found, is_aimed = Verb.NONE, False
    for position, segment in enumerate(segments):
        rest = segments[position + 1 :]
        # A folder with the name of a verb may hold ordinary pages, as /exit/history-of-the-motorway does.
        if rest and not _ID.fullmatch(rest[0]) and (len(rest) > 1 or len(words_of(rest[0])) > 2):
            continue
        words = words_of(_without_extension(_SPECIAL_PAGE.sub("", segment)))
        has_object = (has_id_in_query or bool(rest)) and len(words) <= 2
        verb = verb_at_either_end(words) if has_object or _SCRIPT.search(segment) else command_in(words)
        found = max(found, verb)
        follows_id = position and not rest and _ID.fullmatch(segments[position - 1])
        precedes_id = (len(rest) == 1 and _ID.fullmatch(rest[0])) or (has_id_in_query and not rest)
        is_aimed |= bool((verb and follows_id) or (precedes_id and is_plain_verb(words)))
    return found, is_aimed


def _verb_in_parameter(name: str, value: str) -> Verb:
    if _SPECIAL_PAGE.match(value):
        return command_in(words_of(_SPECIAL_PAGE.sub("", value)))
    if _VIEW_NAMES.fullmatch(name.lower()):
        verb = command_in(words_of(value.rstrip("/").rpartition("/")[2]))
        return verb if verb > Verb.MAY_CHANGE else Verb.NONE
    if value.lower() in ("0", "false", "no"):
        return Verb.NONE
    return command_in([word for word in words_of(name) if word not in ("id", "ids")])
