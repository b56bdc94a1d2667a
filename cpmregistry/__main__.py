"""`python -m cpmregistry` is `cpm`."""

from cpmregistry.cli import main

if __name__ == "__main__":
    main()
