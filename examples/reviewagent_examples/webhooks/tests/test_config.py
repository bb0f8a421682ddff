from relay.config import load_routes


def test_routes_are_read(tmp_path):
    path = tmp_path / "routes.yml"
    path.write_text("routes:\n- {event: paid, url: 'https://billing.example'}\n")
    assert load_routes(path) == [{"event": "paid", "url": "https://billing.example"}]
