"""The search for the best tree of a given size, which tries splits by growing subtrees below them."""
