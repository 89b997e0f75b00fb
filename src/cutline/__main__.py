"""`python -m cutline`."""

from cutline._cli.cli import main

if __name__ == "__main__":
    main()
