"""Draw completed tables from their posterior, and pool the fits of those or of given ones."""
