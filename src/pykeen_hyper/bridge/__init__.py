"""All that exists for PyKEEN's sake: registration, its classes, and each workaround."""
