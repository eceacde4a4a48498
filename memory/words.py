"""English and Chinese text as keywords, tokens and sentences, with no model."""

import hashlib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
#: The signs tell C++ from C#, -5 from 5 and 3.10 from 310.
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:(?<!\w)-(?=\d))?[^\W{_UNSPACED}]+(?:['.@-][^\W{_UNSPACED}]+)*[+#]*")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_FILLERS = {"a", "an", "the", "的", "了"}
_NEGATIONS = re.compile(r"not?|never|neither|nor|without|longer|ex|former|\w+n't|[不没无非别未]")
_COMMON = re.compile(
    "a|about|all|also|am|an|and|any|are|as|at|be|been|but|by|can|could|did|do|does|for|from|had|has|have|he|"
    "her|his|how|i|i'm|i've|if|in|is|it|it's|its|just|me|my|no|not|now|of|ok|okay|on|or|our|please|she|so|"
    "than|thanks|that|the|their|them|then|there|they|this|to|up|us|user|was|we|were|what|when|where|which|"
    "who|why|will|with|would|yes|you|your"
)
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|s)$")
_DATE = re.compile(
    r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|(?:Jan|Febr)uary|March|April|May|June|July|August"
    r"|(?:Septem|Octo|Novem|Decem)ber"
)
_COMMON_CHARACTERS = re.compile("我们|你们|什么|哪里|怎么|这个|那个|用户|[我你您他她它的了是吗呢吧啊]")


def storable(text: str) -> str:
    """SQLite cannot take half a surrogate pair, which JSON can hold, and cuts a search at a NUL."""
    return text.encode("utf-8", "replace").decode().replace("\0", "\ufffd")


def words_of(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))


def _runs(text: str) -> Iterator[str]:
    """Words, and stretches of Chinese, without those that say nothing."""
    for word in words_of(text):
        if _IS_UNSPACED.match(word):
            yield from filter(None, _COMMON_CHARACTERS.split(word))
        elif not _COMMON.fullmatch(word):
            yield word.removesuffix("'s")


def _terms(text: str) -> Iterator[str]:
    for run in _runs(text):
        is_paired = _IS_UNSPACED.match(run) and len(run) > 2
        yield from (run[start : start + 2] for start in range(len(run) - 1)) if is_paired else [run]


def terms_of(text: str) -> set[str]:
    """The words that say something. Chinese has no spaces, and goes by pairs of characters."""
    return set(_terms(text))


def stems_of(text: str) -> list[str]:
    """The terms in their order, with "works" and "worked" as "work"."""
    return [_ENDING.sub("", term) for term in _terms(text)]


def triples_in(text: str) -> set[str]:
    """Of Chinese characters, which have no capitals to show a name."""
    runs = filter(_IS_UNSPACED.match, _runs(text))
    return {run[start : start + 3] for run in runs for start in range(len(run) - 2)}


def held_terms(terms: set[str], text: str) -> set[str]:
    """Those of them that the text has."""
    return (terms & terms_of(text)) | {term for term in terms if _IS_UNSPACED.match(term) and term in text}


def names_in(text: str) -> set[str]:
    """Capitalised words inside a sentence, and what may be a Chinese name."""
    words = re.findall(r"(?:(?<=[\w,:] )|(?<=\b[DM]r\. ))[A-Z][\w-]{2,}", text)
    return {term for word in words if not _DATE.fullmatch(word) for term in terms_of(word)} | triples_in(text)


def _gist(text: str) -> list[str]:
    units = (unit for word in words_of(text) for unit in (word if _IS_UNSPACED.match(word) else [word]))
    return [unit for unit in units if unit not in _FILLERS]


def digest_of(text: str) -> str:
    """The same for texts that differ only in case, punctuation and articles."""
    return hashlib.blake2b((" ".join(_gist(text)) or text).encode(), digest_size=12).hexdigest()


def restates(longer: str, shorter: str) -> bool:
    """Whether it has all of the other's words in their order, and adds no number and no negation.

    A model finds "Java 17" and "Java 21" all but equal, so its word alone must not merge two memories.
    """
    wanted, added = _gist(shorter)[::-1], []
    for unit in _gist(longer):
        if wanted and wanted[-1] == unit:
            wanted.pop()
        else:
            added.append(unit)
    return not wanted and not any(_NEGATIONS.fullmatch(unit) or re.search(r"\d", unit) for unit in added)


def estimate_tokens(text: str) -> int:
    unspaced = len(_IS_UNSPACED.findall(text))
    return unspaced + math.ceil((len(text) - unspaced) / 4)


def extract(texts: Sequence[str], budget: int, count: Callable[[str], int] = estimate_tokens) -> str:
    """A summary of whole sentences, in their order. Each is the one that adds the most for its length."""
    sentences = list(
        dict.fromkeys(s.strip() for text in texts for s in _SENTENCE_END.split(text) if s.strip())
    )
    terms, costs = list(map(terms_of, sentences)), [count(sentence) + 1 for sentence in sentences]
    weights = {term: 1 + math.log(uses) for term, uses in Counter(t for own in terms for t in own).items()}
    chosen: list[int] = []

    def gain(position: int) -> tuple[float, int]:
        return sum(weights.get(term, 0) for term in terms[position]) / math.sqrt(costs[position]), position

    while fitting := [position for position, cost in enumerate(costs) if cost <= budget]:
        worth, best = max(map(gain, fitting))
        if not worth:
            break
        chosen.append(best)
        budget -= costs[best]
        weights = {term: weight for term, weight in weights.items() if term not in terms[best]}
    return "\n".join(sentences[position] for position in sorted(chosen))
