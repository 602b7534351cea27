"""FAISS indexes over the library's stored vectors."""
