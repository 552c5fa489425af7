"""What the user gives: arguments, settings and seeds, checked before any request."""
