"""Reads PDF and Office files, in processes of their own."""
