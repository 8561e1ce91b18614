"""The programs behind `make demo`, `make accuracy` and `make bench`."""
