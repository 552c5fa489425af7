"""Writes a job's records and pages in other formats: feeds, files and folders."""
