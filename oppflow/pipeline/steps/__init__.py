"""The steps of one vendor's build.

Each module has `run(earlier, work)`: it takes the `Results` so far, leaves its findings with
`work`, and returns a frozen result. A format is imported only for a vendor that has such files,
because start-up is most of a small run.
"""
