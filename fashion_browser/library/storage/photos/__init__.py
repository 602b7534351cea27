"""The catalog's rows that scanning and indexing make: photos, folders, pieces and labels."""
