"""How a checkpoint cuts words into pieces, by the `tokenizers` library."""

import json
from collections.abc import Collection
from typing import Any

from tokenizers import Tokenizer

from spacy_nerstack.encoder.hub import PIECES, SAVE_AGAIN, TOKENIZER, ModelFiles, read_json

_WORD_CHARACTERS, WORD_PIECES = 64, 12  # The rest of a longer word is left out.
# The classes of transformers that cut as BERT's does, less their ending "Tokenizer".
_LIKE_BERT = ("Bert", "ConvBert", "DistilBert", "Electra", "MobileBert", "SqueezeBert")
_NEEDS_CODE = ("BertJapanese", "RoFormer")  # They find words first, which no file describes.
_NORMALIZER_NAMES = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


class PieceCutter:
    def __init__(self, tokenizer: str, n_pieces: int) -> None:
        try:
            self._tokenizer: Any = Tokenizer.from_str(tokenizer).compile()
        except Exception as error:  # The library raises nothing more specific.
            raise ValueError(f"its tokenizer is damaged ({error})") from error
        if self._tokenizer.get_vocab_size(with_added_tokens=False) > n_pieces:
            raise ValueError("its tokenizer has more pieces than its weights")
        self.marks = self._tokenizer.encode("").ids  # Those around a text.
        unknown = (self._tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>"))
        self._unknown = next((own for own in unknown if own is not None), [0, *self.marks][-1])
        first = str(self._tokenizer.id_to_token(self._encode("a")[0]))[0]
        self._space = first if first in "▁Ġ" else None  # How a piece shows a space before it.

    def split(self, word: str, is_attached: bool) -> list[int]:
        """The word's pieces, of which there is at least one."""
        pieces = self._encode(word[:_WORD_CHARACTERS])
        if self._space is None:
            return pieces[:WORD_PIECES]
        first = self._tokenizer.id_to_token(pieces[0])
        if first == self._space and (is_attached or not word[0].isalnum()):
            pieces = pieces[1:] or pieces
        elif is_attached and first[0] == self._space:
            pieces[0] = self._tokenizer.token_to_id(first[1:]) or pieces[0]
        return pieces[:WORD_PIECES]

    def _encode(self, word: str) -> list[int]:
        return self._tokenizer.encode(f" {word}", add_special_tokens=False).ids or [self._unknown]


def read_tokenizer(files: ModelFiles, config: dict[str, Any]) -> str:
    """The model's tokenizer, without its added tokens, so that [SEP] in a text is just text."""
    settings = read_json(found) if (found := files.find("tokenizer_config.json")) else {}
    name = str(settings.get("tokenizer_class", config.get("tokenizer_class", "BertTokenizer")))
    family, path = name.removesuffix("Fast").removesuffix("Tokenizer"), files.find(TOKENIZER)
    if family in _NEEDS_CODE or (path is None and family not in _LIKE_BERT):
        advice = "Choose another encoder" if family in _NEEDS_CODE else SAVE_AGAIN[:-1]
        raise ValueError(
            f"its tokenizer_class is {name}, whose pieces cannot be made from its files. {advice}"
        )
    tokenizer = read_json(path) if path else _word_piece_tokenizer(files, settings)
    if (normalizer := tokenizer.get("normalizer", {})).get("type") == "BertNormalizer":
        # As in transformers, these settings overrule the tokenizer's own file.
        normalizer |= {
            new: settings[old] for old, new in _NORMALIZER_NAMES.items() if old in settings
        }
    return json.dumps(
        {**tokenizer, "added_tokens": [], "padding": None, "truncation": None}, ensure_ascii=False
    )


def _word_piece_tokenizer(files: ModelFiles, settings: dict[str, Any]) -> dict[str, Any]:
    """BERT's tokenizer, for a model that was saved with only its list of pieces."""
    path = files.require(PIECES, f"It has no {TOKENIZER} either. {SAVE_AGAIN}")
    pieces = path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
    numbers = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = {
        "version": "1.0",
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": not _has_capitals(numbers),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing",
            "cls": ["[CLS]", numbers["[CLS]"]],
            "sep": ["[SEP]", numbers["[SEP]"]],
        },
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": numbers,
        },
    }
    if not settings.get("do_basic_tokenize", True):
        del tokenizer["normalizer"]
        tokenizer["pre_tokenizer"] = {"type": "WhitespaceSplit"}
    return tokenizer


def _has_capitals(pieces: Collection[str]) -> bool:
    """Whether most words in lower case could be spelt with a capital. A stray one does not tell."""
    found = [piece[0].upper() in pieces for piece in pieces if piece[:1].islower()]
    return 2 * sum(found) > len(found)
