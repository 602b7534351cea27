"""The user's archive. The only package that imports SQLite and FAISS."""
