import pytest

from screening.core.outcomes import outcome_of

WORDS = {
    "positive": "MTB DETECTED;MTB DETECTED LOW;MTB Detected Very Low, Rif Resistance NOT DETECTED;MTB Trace DETECTED;"
    "MTB detected (trace) - RIF indeterminate;Trace;1+;3 +;++;+;Scanty;scanty 4 AFB;positif;POSITIVO;TB positive;"
    "MTB détecté;+ve;pos;Yes;1;1.0;smear_positive",
    "negative": "MTB NOT DETECTED;mtb-not-detected;Négatif;TB negative;neg;-ve;No AFB seen;no growth;MTB non détecté;"
    "não detectado;0;No;TB -ve;(-);AFB -",
    "invalid": "INVALID;Error 5007;NO RESULT;Contaminated;indeterminate",
    "pending": "Pending;not done;en attente;N/A;-;",
    None: "not positive;positive?;?TB;RIF resistance NOT DETECTED;HIV positive;2;-1;MTB;low;possible;<1;"
    "MTB NOT DETECTED, culture positive;previously positive;+/-;±;✓;MTB DETECTED -",
}


@pytest.mark.parametrize(
    ("outcome", "text"), [(key, text) for key, texts in WORDS.items() for text in texts.split(";")]
)
def test_what_a_result_means(outcome, text):
    assert outcome_of(text) == outcome
