"""Run the command line as ``python -m bayesdecide``."""

from bayesdecide.cli import main

if __name__ == "__main__":
    main()
