"""What a library's photos, tags and boards are taken out as."""
