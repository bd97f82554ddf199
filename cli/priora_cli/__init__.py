"""The command line. Each command imports its heavy dependencies when it runs."""
