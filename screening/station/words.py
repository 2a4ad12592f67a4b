"""All that the station says to an operator. A `Phrase` can reach the app, which translates it; the rest is logged."""

from screening.core.language import Phrase

# Arrivals
ARRIVED = "{file}: {person}, {day}: {verdicts}"
ALREADY_RECORDED = "(It was already recorded.)"
TAKEN_BEFORE = "{file}: it was taken before, and is not screened again."
SKIPPED = "{file}: skipped. {why}"
NO_ID = "(Nothing says whose it is, so this ID was issued.)"
NO_TASK = {
    "chest": Phrase(
        "The image of {person} seems to be a chest film, and no chest task is chosen. It was not screened."
    ),
    "fundus": Phrase("The image of {person} seems to be of an eye, and no eye task is chosen. It was not screened."),
}
NOT_RECORDED = Phrase("{file} has arrived and is waiting. {why}")
UNEXPECTED = Phrase("Something went wrong ({cause}).")
LEFT_WAITING = Phrase("{count} received images have not been screened yet. They are kept until the receiver can do so.")

# The watched folder
WATCHING = Phrase("Watching {folder}.")
FOLDER_GONE = Phrase(
    "The watched folder {folder} cannot be opened, so its images are not being screened. Plug it in again."
)
FOLDER_SILENT = Phrase("Reading the watched folder {folder} has taken minutes, so new images wait. Check the network.")
OUR_OWN_FOLDER = Phrase("That folder holds screening's own records. Choose another.")
FOLDER_NOT_WHOLE = Phrase("Give the whole path of the watched folder.")

# The receiver
LISTENING = Phrase("Listening for DICOM as {title} on {address} port {port}.")
CANNOT_LISTEN = Phrase("The DICOM receiver is down: it cannot listen on {address} port {port} ({cause}).")
OTHER_RECEIVER = Phrase("The DICOM receiver is down: another one is already running with this register.")
SENDER_REFUSED = Phrase("A sender at {address} was turned away, because it is not among those allowed.")
TITLE_REFUSED = Phrase("A sender at {address} was turned away: it called {called}, and this station is {title}.")
TOO_LARGE = Phrase("An object from {address} was refused, because it is over the limit of {megabytes} MB.")
CANNOT_STORE = Phrase(
    "Images cannot be saved ({cause}), so they are being refused. Check the disk, then send them again."
)

# The PACS
SENDING = Phrase("Sending results to {title} at {host} port {port}.")
SENT = "The result of {person} is in the PACS."
WITHDRAWN = "The result that was sent for {person} has been withdrawn in the PACS."
HELD = "The result of {person} was not sent to the PACS: its images name no study, no patient, or another."
STUCK = Phrase("Results are waiting for the PACS ({count}), and will be tried again. {why}")
PACS_DOWN = Phrase("{title} at {host} port {port} does not answer.")
PACS_REJECTS = Phrase("{title} turned us away. Check its AE title, and that it knows ours.")
PACS_TAKES_NO_PICTURES = Phrase("{title} does not accept secondary captures.")
PACS_TAKES_NO_REPORTS = Phrase("{title} does not accept structured reports, so it gets the pictures alone.")
PACS_FAILED = Phrase("{title} did not store a result (status {status:04X}).")
PACS_ANSWERS = Phrase("{title} answers.")
NO_HIGHDICOM = Phrase(
    "Results cannot be sent to a PACS from this installation, which lacks highdicom. Use Python 3.13."
)

# Settings that cannot work
NO_TASKS = Phrase("Choose at least one task for the images that arrive.")
NO_PACS = Phrase("Give the address of the PACS.")
BAD_TITLE = Phrase("An AE title has 1 to 16 plain letters, digits or signs, which '{title}' has not.")
BAD_PORT = Phrase("A port is a whole number from 1 to 65535.")
BAD_ADDRESS = Phrase("'{address}' is not an IP address. One looks like 192.168.1.20.")
SENDERS_NEEDED = Phrase("To listen beyond this computer, name the addresses of the units that may send.")
EVERY_SENDER = Phrase("'{address}' would let anybody send. Name the units' own addresses.")
