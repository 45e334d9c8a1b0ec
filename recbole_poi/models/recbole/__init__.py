"""RecBole's own models, subclassed where they must be."""
