"""Puts an audit's entries into words, each with the change that would mend it."""
