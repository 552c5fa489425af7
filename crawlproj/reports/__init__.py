"""The commands that read a job folder: status, page, report and export."""
