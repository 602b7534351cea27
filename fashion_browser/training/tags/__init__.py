"""Module 3: categories and attributes."""
