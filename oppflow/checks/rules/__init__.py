"""The checks, a module for each subject. Importing one registers its checks."""
