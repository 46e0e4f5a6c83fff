def protect() -> None:
    pass
