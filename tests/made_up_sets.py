"""The publishers' tables, for made-up images."""

import pandas as pd

DEEPDRID_HEADING = (
    "image_id,patient_id,Overall quality,left_eye_DR_Level,right_eye_DR_Level,patient_DR_Level,"
    "Clarity,Field definition,Artifact"
)


def odir_sheet(folder, words):
    """`words` maps names such as 1_left to their keywords."""
    rows = {}
    for name, keywords in words.items():
        person, side = name.split("_")
        row = rows.setdefault(person, {"ID": person})
        row |= {f"{side.title()}-Fundus": f"{name}.jpg", f"{side.title()}-Diagnostic Keywords": keywords}
    pd.DataFrame(rows.values()).to_csv(folder / "full_df.csv", index=False)
