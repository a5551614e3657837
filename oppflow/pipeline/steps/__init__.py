"""The steps of one vendor's build.

Each module has `run(known, work) -> str`: it adds to what is `Known`, leaves its findings with
`work`, and says in a line what it found. A format is imported only for a vendor that has such
files, because start-up is most of a small run.
"""
