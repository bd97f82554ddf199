"""`python -m priora_cli`, by which the scheduler starts a run."""

from priora_cli.main import main

if __name__ == "__main__":
    main()
