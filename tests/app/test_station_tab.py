import pytest
from browsing import open_tab, press, running
from peers import LOOPBACK, dcmtk, free_port, image, stand_in_pacs, tool, until
from playwright.sync_api import expect

from screening import settings


@pytest.mark.usefixtures("app_store")
def test_a_site_connects_its_unit_and_pacs_and_sees_what_goes_wrong(page, app, tmp_path):
    tool("storescu", "dcmtk")
    inbox, port, pacs_port = tmp_path / "inbox", free_port(), free_port()
    inbox.mkdir()
    status, trouble = page.locator("#connections-status"), page.locator("#screen [data-trouble]")
    open_tab(page, "Settings", "Connections")
    expect(status).to_contain_text("Nothing is connected")
    for label in ("Watch a folder", "Receive DICOM", "Send results to a PACS"):
        page.get_by_label(label, exact=True).check()
    press(page, "Save and connect")
    expect(status).to_contain_text("Choose a folder")
    assert not settings.load().connections.receive

    typed = {"Folder that the unit exports to": inbox, "Our port": port}
    for label, value in (typed | {"Its AE title": "PACS", "Its port": pacs_port, "Its address": LOOPBACK}).items():
        page.get_by_label(label, exact=True).fill(str(value))
    for _ in range(2):
        press(page, "Save and connect")
        expect(status).to_contain_text(f"Listening for DICOM as SCREENING on 127.0.0.1 port {port}")
    expect(status).to_contain_text("does not answer")

    page.reload()
    page.get_by_label("Follow arrivals").check()
    until(lambda: dcmtk("storescu", port, image(tmp_path / "1.dcm", "BY-DICOM")).returncode == 0)
    expect(page.locator("#screen")).to_contain_text("BY-DICOM")
    expect(trouble).to_contain_text("Results are waiting for the PACS (1)")
    with stand_in_pacs(pacs_port) as stored:
        image(inbox / "2.dcm", "BY-FOLDER")
        expect(page.locator("#screen")).to_contain_text("BY-FOLDER")
        until(lambda: len(stored) == 4)
    expect(trouble).to_be_hidden()

    app.process.terminate()
    assert app.process.wait(60) == 0
    inbox.rename(tmp_path / "away")
    with running(app.home, app.port) as again:
        page.goto(again.address)
        expect(trouble).to_contain_text("cannot be opened")
        until(lambda: dcmtk("echoscu", port).returncode == 0)
        open_tab(page, "Settings", "Connections")
        expect(page.get_by_label("Our port")).to_have_value(str(port))
        page.get_by_label("Receive DICOM").uncheck()
        press(page, "Save and connect")
        expect(status).to_contain_text("Saved")
        assert dcmtk("echoscu", port).returncode
