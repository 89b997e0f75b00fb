"""scikit-learn's conventions over the core: validation, averaging and return types."""
