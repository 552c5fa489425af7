"""What the user sees beside the job's files: the console, the log and feeds."""
