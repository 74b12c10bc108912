"""Assembling a script's source from its file in lua/, the libraries that it includes, and layout.py."""

import re
from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import NamedTuple, get_type_hints

from crawler import feature_list
from crawler.frontier.candidates import FILE_PRIORITY
from crawler.frontier.redis import layout
from crawler.frontier.redis.layout import Key
from crawler.model.health import MAX_DIFFERING_DUPLICATES
from crawler.reasons import Reason

LUA = Path(__file__).parent / "lua"

_CONSTANTS = {
    "FORMAT": layout.FORMAT,
    "LEASE": layout.LEASE_SECONDS * 1000,
    "BATCH": layout.BATCH,
    "OUTBOX_ENTRIES": layout.OUTBOX_ENTRIES,
    "OUTBOX_BYTES": layout.OUTBOX_BYTES,
    "CRASHES_BEFORE_ALONE": layout.CRASHES_BEFORE_ALONE,
    "SINGLE_PAGES": repr(layout.SINGLE_PAGES),
    "SMALLEST_QUEUE_MEMORY": layout.SMALLEST_QUEUE_MEMORY,
    "FILE_RANK": -FILE_PRIORITY,
    "MAX_DIFFERING_DUPLICATES": MAX_DIFFERING_DUPLICATES,
}


class Script(NamedTuple):
    source: str
    digest: str

    @classmethod
    def of(cls, source: str) -> "Script":
        return cls(source, sha1(source.encode(), usedforsecurity=False).hexdigest())


@cache
def load_script(name: str) -> Script:
    """The file's body becomes a function. After it, its reply is encoded and changed hashes are saved.

    `Script.NAME` in it stands for the body of another file, as a function.
    """
    libraries: dict[str, str] = {}

    def read(path: str) -> str:
        text = all_files()[path]
        for library in re.findall(r"^-- include (\w+)$", text, re.MULTILINE):
            if library not in libraries:
                libraries[library] = read(f"lib/{library}.lua")
        return text

    def as_function(script: str) -> str:
        return f"function(...)\n{read(f'{script}.lua')}end"

    main = re.sub(r"\bScript\.(\w+)", lambda found: as_function(found[1]), as_function(name))
    source = (
        f"{_declarations()}{''.join(libraries.values())}"
        f"local main = {main}\nlocal reply = cjson.encode(main())\nsave()\nreturn reply\n"
    )
    source = re.sub(r"\bKey\.(\w+)\(([^()]*)\)", _expand_key, source)
    return Script.of(re.sub(r"\bReason\.(\w+)", lambda found: f"'{Reason[found[1]]}'", source))


@cache
def all_files() -> dict[str, str]:
    """All are read at once, since a worker that can open no more files needs a script to say so."""
    folders = [LUA, *feature_list.paths_of("lua").values()]
    paths = {str(path.relative_to(folder)): path for folder in folders for path in folder.rglob("*.lua")}
    return {name: path.read_text(encoding="utf-8") for name, path in paths.items()}


@cache
def _declarations() -> str:
    fields = (field for hash_type in layout.HASHES for field in get_type_hints(hash_type).items())
    text_fields = ", ".join(sorted({f"{name} = true" for name, kind in fields if kind is str}))
    constants = _CONSTANTS | {"TEXT_FIELDS": f"{{ {text_fields} }}"}
    return "".join(f"local {name} = {value}\n" for name, value in constants.items())


def _expand_key(call: re.Match[str]) -> str:
    """`Key.LEASE(token)` becomes `(PREFIX .. 'lease:' .. (token))`, so it costs no call at run time."""
    arguments = [argument.strip() for argument in call[2].split(",") if argument]
    literals = re.split(r"\{\w+\}", Key[call[1]])
    parts = [f"'{literals[0]}'"]
    for argument, literal in zip(arguments, literals[1:], strict=True):
        parts += [f"({argument})", f"'{literal}'"] if literal else [f"({argument})"]
    return f"(PREFIX .. {' .. '.join(parts)})"
