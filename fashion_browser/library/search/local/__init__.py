"""The search engine on this computer: FAISS indexes over the stored vectors."""
