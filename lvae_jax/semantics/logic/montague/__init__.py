"""A fragment of English with a meaning for every phrase, after Montague."""
