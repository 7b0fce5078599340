"""The model file, whose contents pickles hold too."""
