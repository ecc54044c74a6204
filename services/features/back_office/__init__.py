"""The back office: the books, statistics, risk, the report and exports."""

COMMANDS = {
    "Audit and analyse": (
        ("analytics", "stats", "Show the house's result and hold, beside what the exact edges predict."),
        ("analytics", "dice", "Test each table's dice, and all. Exits with 1 if any are suspect."),
        ("report", "report", "Write one page: the house's result by day, the vaults, hold and the dice."),
        ("analytics", "books", "Show openings, movements and closings. Exits with 1 on a mismatch."),
        ("export", "export", "Export bets, rolls, rounds and more. Run it again to add what is new."),
        ("risk", "risk", "Show the vault that keeps the chance of a bust low, and the worst roll."),
    )
}
