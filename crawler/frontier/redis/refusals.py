"""What Redis's errors mean: which of them pass, and what the user can do about them."""

import re

# Each of these may pass by itself. The keys are patterns for Redis's own messages.
_TEMPORARY = {
    r"\bMISCONF\b": ("it cannot write to its disk", "free some space there"),
    r"\bNOREPLICAS\b": ("it has too few replicas", "see its min-replicas-to-write"),
    r"\bREADONLY\b|read only replica|\bMASTERDOWN\b|Link with MASTER": ("it is a replica", "use the primary"),
    r"\bBUSY\b": ("another client's script is holding it up", "see SCRIPT KILL"),
    r"max number of clients": ("it has reached its maxclients", "raise that, or run fewer workers"),
}
_FORBIDDEN = r"\bNOPERM\b|[Nn]o permissions|user executing the script|ACL failure"
ACL_ADVICE = 'give its user the rules under "Redis with ACLs" in docs/production.md'


def is_temporary(message: str) -> bool:
    return any(re.search(pattern, message) for pattern in _TEMPORARY)


def is_forbidden(message: str) -> bool:
    return bool(re.search(_FORBIDDEN, message))


def explain(message: str) -> tuple[str, str]:
    """The cause and the remedy."""
    for pattern, words in _TEMPORARY.items():
        if re.search(pattern, message):
            return words
    advice = ACL_ADVICE if is_forbidden(message) else "check that it runs there"
    # Redis closes a connection that it has no room for, often before its message has been read.
    if re.search("Broken pipe|reset by peer|closed by server", message):
        advice += ", and has not reached its maxclients"
    return message.rstrip("."), advice
