"""How any model turns queries into scores over candidate entities."""
