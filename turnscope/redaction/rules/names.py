"""People's names: by title or cue, by list, and by the shape and place of capitalised words that no list holds."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import regex

from turnscope.redaction.lexicon import Word, is_thing, look_up
from turnscope.redaction.rules import Found, Rule
from turnscope.redaction.text import Text
from turnscope.redaction.vocabulary import AFTER_A_THING, BEFORE_A_THING, FUNCTION_WORDS, words

PARTICLES = words("de du des la le van von der den ter ten di da del della dos das do bin ben ibn al el zu af")
_PARTICLE = rf"(?:(?:{'|'.join(sorted(PARTICLES))}) |(?:d'|al-|el-))"
_PIECE = r"(?:[ODNM]'|Ma?c|D[aei]|L[ae]|Van|Fitz)?[A-Z][a-z]{1,24}(?:(?<=c)'h)?"
_TOKEN = rf"(?:{_PIECE}(?:-{_PIECE}|-[a-z]{{2,5}}\b(?<!-like)(?<!-based|-style)){{0,3}}|(?:[OD]')?[A-Z]{{2,24}}(?:-[A-Z]{{2,24}})?)"
_TOKEN_OR_INITIAL = rf"({_TOKEN}(?![A-Za-z0-9])|[A-Z](?:\.|(?= [A-Z])))"
_FIRST = re.compile(_TOKEN_OR_INITIAL)
_NEXT = re.compile(rf"(?: {{1,2}}|(?<=\.)){_PARTICLE}{{0,2}}{_TOKEN_OR_INITIAL}")
_RUN_SO_FAR = regex.compile(rf"(?r)(?:\b(?:{_TOKEN} |[A-Z]\. ?)){{0,3}}(?:[OD]')?[A-Z][A-Za-z-]{{0,50}}")
_TYPED = re.compile(r" {1,2}([A-Za-z][a-z]{0,24}(?:['-][A-Za-z]{2,24})*)(?![\w@]|\.\w)")

_SPEAKING = (
    "said|says|asked|asks|wrote|writes|replied|answered|shouted|told|explained|complained|phoned|emailed|signed|agreed"
)
_INTRODUCED = regex.compile(
    rf"(?r)\b(?:{_SPEAKING}|hi|hello|hey|dear|thanks|thank you|bonjour|bonsoir|salut|merci|chere?|i am|i'm|je suis"
    r"|(?:speak|speaking|spoke|talk|talked|meeting|follow up) (?:to|with)|on behalf of|de la part de|attn|signe"
    r"|customer|patiente?|cliente?|colleague|collegue|wife|husband|son|daughter|kid|mother|father|brother|sister"
    r"|partner|friend|boss|epouse|mari|fils|fille|mere|pere|frere|soeur|assuree?|r?appeler|starring)[,:]? "
    r"|\b(?:regards|sincerely|cheers|thanks|cordialement),?\s{1,4}"
)
_MENTIONED = regex.compile(
    r"(?r)\b(?:by|with|and|ask|tell|call|contact|email|meet|met|under|this is|it's|ici|c'est|par|avec|chez|et),? "
)
_ACTS = re.compile(
    rf",? (?:{_SPEAKING}|lives|lived|flew|moved to|was born|is an? \d+.year|is married|began|spent|works (?:at|for)"
    r"|habite|a (?:dit|appele|demande|ecrit|signe|repondu)|est nee?|souhaite|[(<][\w.+-]+@)"
    r"|'s (?:address|email|phone|card|account|wife|husband|son|daughter|kid|mother|father|birthday)\b"
)
_PARTNER = re.compile(r" (?:and|et) ([A-Z][a-z]{2,24})\b")
_PLACED = regex.compile(
    r"(?r)\b(?:in|at|near|into|via|using|(?:moved|here|flights?|trains?|arrived|originally|far) from"
    r"|(?:flew|fly|flights?|trains?|travel\w*|trip|moved|returned|go|going|went|welcome) to|en|au|vers|sur|dans) "
)
_DETERMINED = regex.compile(r"(?r)\b(?:the|an|our|your|le|la|les|du|une?|you are|tu es|vous etes) |\bl'")
_IN_CODE = regex.compile(r"(?r)\w[._]|[\w@$#\\]|\b(?:class|import|new|def|type|struct|raise|extends) |::|</")
_CODE_FOLLOWS = re.compile(r"[(\[_=]|\.[a-z_]+[(._]|::|/\d| v?\d+\.\d")
_THING_KEYS = words("""
    city town country state region province county district place location station stop destination origin ville pays
    product item brand model agent tool service company organization organisation merchant vendor store plan project
    category type status color colour language font theme voice team hotel airport marque produit societe id
""")


class _Token(NamedTuple):
    start: int
    end: int
    lower: str
    word: Word
    initial: bool
    capitals: bool


_INITIAL = Word(given=False, family=False, ordinary=False, everyday=False, proper=False, thing=False)


def _tokens(text: Text, start: int) -> list[_Token]:
    tokens: list[_Token] = []
    match = _FIRST.match(text.shadow, start)
    while match and len(tokens) < 12:
        written, (start, end) = match[1], match.span(1)
        initial = len(written.rstrip(".")) == 1
        word = _INITIAL if initial else _word(text.plain[start:end])
        tokens.append(_Token(start, end, written.lower(), word, initial, written.isupper() and not initial))
        match = _NEXT.match(text.shadow, end)
    return tokens


def _word(written: str) -> Word:
    whole = look_up(written)
    if "-" not in written or whole.listed or whole.thing:
        return whole
    head, *rest = written.split("-")
    pieces = [look_up(piece) for piece in (head, *rest)]
    is_word = all(piece.ordinary and not piece.given for piece in pieces) and not all(piece.family for piece in pieces)
    return Word(
        given=pieces[0].given and not is_word and rest[-1][:1].isupper(),
        family=any(piece.family for piece in pieces) and not is_word,
        ordinary=is_word or (rest[-1].islower() and pieces[-1].everyday),
        everyday=False,
        proper=False,
        thing=pieces[0].thing or head.lower() in BEFORE_A_THING,
    )


def capitalised(text: Text, at: int) -> Iterator[Found]:
    """Weighs the run of capitalised words around a hit, once however many hits it holds."""
    if at - 1 <= text.read_to.get("names", 0) or not (run := _RUN_SO_FAR.match(text.shadow, max(0, at - 140), at - 1)):
        return
    tokens = _tokens(text, run.start())
    text.read_to["names"] = tokens[-1].end if tokens else 0
    index = 0
    while index < len(tokens):
        stop = index + 1
        if _may_open(tokens[index]):
            while stop < len(tokens) and _may_continue(tokens[stop], tokens[index]):
                stop += 1
            name = tokens[index:stop]
            # `Marie D.` is a name; the `I` of `Marie I think` is not part of one.
            if name[-1].initial and not name[-1].lower.endswith("."):
                name.pop()
            before = tokens[index - 1] if index else None
            after = tokens[stop] if stop < len(tokens) else None
            if name and not _is_a_thing(text, name, before, after) and (rule := _rule(text, name, after)):
                yield Found(name[0].start, name[-1].end, "PERSON", rule)
        index = stop


def _may_open(token: _Token) -> bool:
    word = token.word
    if token.initial:
        return token.lower.endswith(".")
    if token.capitals:
        return len(token.lower) > 2 and (word.given or (word.family and not word.everyday) or word.name_like)
    return word.given or word.name_like or (word.family and not word.everyday and not word.thing)


def _may_continue(token: _Token, first: _Token) -> bool:
    word = token.word
    if token.initial or token.lower in PARTICLES:
        return True
    if token.lower in AFTER_A_THING or token.lower in FUNCTION_WORDS:
        return False
    if token.capitals and not word.listed:
        return word.name_like and len(token.lower) > 4
    # After a sure first name, even a rare word is a last name.
    is_sure = first.word.given and first.word.name_like
    return word.name_like or word.listed or (is_sure and not word.everyday and not word.thing)


def _is_a_thing(text: Text, name: list[_Token], before: _Token | None, after: _Token | None) -> bool:
    start, end = name[0].start, name[-1].end
    if (before and before.lower in BEFORE_A_THING) or name[0].lower in BEFORE_A_THING:
        return True
    if (after and after.lower in AFTER_A_THING) or is_thing(text.plain[start:end]):
        return True
    if before and before.word.thing and not before.word.given and len(name) == 1:
        return True
    if end - start == len(text.plain) and not _THING_KEYS.isdisjoint(text.key.split()[-2:]):
        return True
    return len(name) == 1 and bool(
        _IN_CODE.match(text.shadow, max(0, start - 9), start) or _CODE_FOLLOWS.match(text.shadow, end, end + 40)
    )


def _rule(text: Text, name: list[_Token], after: _Token | None) -> str | None:
    spelt = [token for token in name if not token.initial and token.lower not in PARTICLES]
    if not spelt:
        return None
    first, last = spelt[0].word, spelt[-1].word
    if all(token.capitals for token in spelt):
        listed = (first.given and last.family) or (first.family and last.given)
        return "list" if len(spelt) > 1 and listed and (first.name_like or last.name_like) else None
    if len(spelt) > 1:
        if first.given and (first.name_like or (last.name_like and (last.family or not last.proper))):
            return "list"
        if first.frequent and (last.name_like or last.family):
            return "list"
        if last.given and last.name_like and (first.family or spelt[0].capitals):
            return "list"
    before = text.before(name[0].start, 32)
    in_context = _INTRODUCED.match(before) or _ACTS.match(text.shadow, name[-1].end)
    if in_context and not spelt[0].capitals:
        unlisted_but_known = all(token.word.proper and not token.word.listed for token in spelt)
        if first.frequent or (any(token.word.name_like for token in spelt) and not unlisted_but_known):
            return "context"
        if first.listed and not first.everyday and _ACTS.match(text.shadow, name[-1].end):
            return "context"
    # A capitalised word of the language right after makes a title or a product: `Nimbus Quantix Backpack`.
    if _PLACED.match(before) or (after and after.lower not in FUNCTION_WORDS):
        return None
    if len(spelt) > 1:
        return _by_shape(spelt, name, before)
    if len(name) > 1 and name[0].initial:
        is_sure = first.family or (len(name) > 2 and not first.proper)
        return "shape" if is_sure and first.name_like else None
    if not first.name_like or len(spelt[0].lower) < 3 or _DETERMINED.match(before):
        return None
    if first.given:
        return "list"
    partner = _PARTNER.match(text.shadow, name[-1].end)
    if partner and not first.proper and (other := look_up(partner[1])).given and other.name_like:
        return "context"
    is_mentioned = _MENTIONED.match(before) or text.shadow.startswith("'s ", name[-1].end)
    return "context" if first.family and is_mentioned and len(spelt[0].lower) > 3 else None


def _by_shape(spelt: list[_Token], name: list[_Token], before: str) -> str | None:
    first, last = spelt[0].word, spelt[-1].word
    if any(token.initial for token in name[1:-1]) and (first.name_like or last.name_like):
        return "shape"
    if not first.name_like or not (last.name_like or (last.family and not last.everyday)) or spelt[0].capitals:
        return None
    if last.family or first.family:
        return "shape"
    is_known = all(token.word.proper for token in spelt)
    return None if is_known or spelt[-1].capitals or _DETERMINED.match(before) else "shape"


def _speaker(text: Text, at: int) -> Iterator[Found]:
    """`Walker said`: by itself the word would not have been looked at."""
    return capitalised(text, text.shadow.rfind(" ", 0, at - 1) + 1)


def _titled(text: Text, at: int) -> Iterator[Found]:
    """`Mrs Long`, `Dr. de la Tour`: after a title, any capitalised word is a name."""
    # `Took 12 ms. Retrying` and `4 Elm Dr. Then` hold no title.
    if re.search(r"\d ?ms?\. $|\d \w+ dr\.? $|\.m\. $", text.before(at, 24)):
        return
    yield from _following(text, at - 1, "title", lower_case=text.shadow[at - 2] == ".")


def _announced(text: Text, at: int) -> Iterator[Found]:
    return _following(text, at - 1, "cue", lower_case=True)


def _following(text: Text, place: int, rule: str, *, lower_case: bool) -> Iterator[Found]:
    if match := _NEXT.match(text.shadow, place):
        tokens = _tokens(text, match.start(1))
        first = tokens[0]
        is_product = rule == "cue" and len(tokens) == 1 and first.word.thing and not first.word.listed
        if is_product or (first.lower in FUNCTION_WORDS and first.lower not in PARTICLES):
            return
        name = tokens[:1]
        for token in tokens[1:5]:
            if not _may_continue(token, tokens[0]):
                break
            name.append(token)
        if any(not token.initial for token in name):
            yield Found(match.end() - len(match[0].lstrip()), name[-1].end, "PERSON", rule)
    elif lower_case:
        yield from _in_lower_case(text, place, rule, needs_list=False)


def _in_lower_case(text: Text, place: int, rule: str, *, needs_list: bool) -> Iterator[Found]:
    spans: list[tuple[int, int]] = []
    while len(spans) < 4 and (match := _TYPED.match(text.shadow, place)):
        word = _word(text.plain[match.start(1) : match.end(1)])
        if not spans and not (word.name_like and (word.given or not needs_list)):
            return
        place = match.end()
        if word.name_like or (word.family and not word.everyday):
            spans.append(match.span(1))
        elif match[1] not in PARTICLES and len(match[1]) > 1:
            break
    if len(spans) > needs_list:
        yield Found(spans[0][0], spans[-1][1], "PERSON", rule)


def _mentioned_in_lower_case(text: Text, at: int) -> Iterator[Found]:
    return _in_lower_case(text, at - 2, "cue", needs_list=True)


RULES = (
    Rule(r"[A-Z][a-z]+ (?:[A-Z]\.? |(?:van|von|de|der|ten|di|da) )?[A-Z][A-Za-z']", capitalised),
    Rule(r"[A-Z][a-z]+ (?:said|says|wrote) ", _speaker),
    Rule(r"[A-Z]{3} [A-Z]{3}", capitalised),
    Rule(
        r"\b(?:(?:Mr|Mrs|Ms|Mx|Dr|Prof|Mme|Mlle|Pr)\.?|(?:mr|mrs|ms|dr)\.|mr|mrs|mme|M\.|Miss|Professor|Doctor"
        r"|[Mm]onsieur|[Mm]adame|[Mm]ademoiselle|[Dd]octeur|Maitre) ",
        _titled,
    ),
    Rule(
        r"(?i)\b(?:(?:my|his|her|first|last|full|maiden|family|given|whose) name(?: is|'s| was|\?)|surname is|your name\?"
        r"|calls? me|[mts]'appelle|(?:mon|son) (?:pre)?nom(?: de famille)?,? (?:c')?est|au nom de|in the name of) ",
        _announced,
    ),
    Rule(
        r"(?i)\b(?:i am|i'm|this is|je suis|(?:speak|spoke|talk|up) (?:to|with)|behalf of) (?-i)[a-z]",
        _mentioned_in_lower_case,
    ),
)
