"""What has changed between two crawls, and which pages are worth asking for again."""
