"""`python -m cutline`."""

from cutline._entry.cli import main

if __name__ == "__main__":
    main()
