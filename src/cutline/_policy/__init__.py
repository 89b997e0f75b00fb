"""Choosing, guaranteeing, applying and saving a policy."""
