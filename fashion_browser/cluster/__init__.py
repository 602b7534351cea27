"""Beyond one machine: indexing on Ray, and a shared archive in Milvus. It needs the `cluster` extra."""
