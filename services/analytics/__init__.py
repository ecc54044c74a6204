"""Analytics outside the server: the HTML report, and exports of flat tables."""
