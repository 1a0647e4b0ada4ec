"""Which encoding a file of text has."""

import charset_normalizer

# In order of preference. Among all code pages, a short sample passes for almost any.
_NARROW = ["utf_8", "cp1252", "latin_1"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def encoding_of(sample: bytes) -> str | None:
    """Return the codec that reads these bytes, or None if they are not text. utf_8 leaves a BOM in."""
    candidates = _WIDE if b"\0" in sample else _NARROW
    found = charset_normalizer.from_bytes(
        sample, cp_isolation=candidates, threshold=99, preemptive_behaviour=False
    )
    valid = {name for match in found for name in match.could_be_from_charset}
    return next((name for name in _NARROW if name in valid), found[0].encoding if found else None)
