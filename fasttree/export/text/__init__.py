"""A model in words: indented text, rules and explanations."""
