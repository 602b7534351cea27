"""A shared archive in Milvus, which libraries publish to and anyone searches."""
