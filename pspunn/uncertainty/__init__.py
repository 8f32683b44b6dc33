"""How sure a fitted formula is. All of it is worked out after the search, from what that leaves."""
