import pytest

from audiences.languages.tags import closest, direction, language_tag


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("pt_br", "pt-BR"),
        ("ZH-hant-tw", "zh-Hant-TW"),
        ("es-419", "es-419"),
        ("de-CH-1996", "de-CH-1996"),
        ("en-US-u-hc-h23", "en-US-u-hc-h23"),
        ("iw-IL", "he-IL"),
        ("deu", "de"),
        ("zh-yue-HK", "yue-HK"),
        ("no", "no"),
        ("tlh", "tlh"),
    ],
)
def test_a_tag_is_stored_in_one_spelling(given, stored):
    assert language_tag(given) == language_tag(stored) == stored


@pytest.mark.parametrize(
    "text", ["", "d", "German", "not-a-tag", "de-", "de DE", "de\n", "../de", "*", "\u212ao", "de-x" + "-abc" * 20]
)
def test_other_text_is_no_tag(text):
    with pytest.raises(ValueError, match="BCP 47"):
        language_tag(text)


@pytest.mark.parametrize(
    ("wanted", "offered", "given"),
    [
        ("pt-BR", "pt pt-BR pt-PT", "pt-BR"),
        ("pt-BR", "pt pt-PT", "pt"),
        ("pt-BR", "es pt-PT", "pt-PT"),
        ("pt-PT", "pt pt-BR", "pt"),
        ("pt", "pt pt-BR", "pt"),
        ("pt", "pt-AO pt-BR", "pt-BR"),
        ("pt", "en es", None),
        ("zh-TW", "zh zh-CN zh-Hans zh-HK", "zh-HK"),
        ("zh-TW", "zh zh-Hant zh-HK", "zh-Hant"),
        ("zh-TW", "zh-Hant zh-Hant-TW", "zh-Hant-TW"),
        ("zh-TW", "en zh-Hans", "zh-Hans"),
        ("zh-HK", "zh zh-TW", "zh-TW"),
        ("zh-Hant", "zh-CN zh-HK zh-TW", "zh-TW"),
        ("zh", "zh-CN zh-Hant", "zh-CN"),
        ("zh-SG", "zh-Hans zh-Hant", "zh-Hans"),
        ("sr-Latn", "sr sr-ME", "sr-ME"),
        ("no", "nb nn", "nb"),
        ("nb", "nn no", "no"),
        ("nb-NO", "da no", "no"),
        ("no", "nb no", "no"),
        ("nn", "nb nn-NO", "nn-NO"),
        ("nn", "en nb", "nb"),
        ("en-GB", "en en-GB", "en-GB"),
        ("en", "en en-GB", "en"),
        ("en-US", "en en-GB", "en"),
        ("en", "de en-GB", "en-GB"),
        ("sv de-AT de-CH en", "de de-CH en", "de"),
    ],
)
def test_the_closest_language_does_not_depend_on_the_order_offered(wanted, offered, given):
    assert closest(wanted.split(), offered.split()) == closest(wanted.split(), offered.split()[::-1]) == given


def test_direction_follows_the_script():
    assert {direction(tag) for tag in ("ar", "he", "fa-IR", "ur", "ckb", "az-Arab", "pa-PK")} == {"rtl"}
    assert {direction(tag) for tag in ("de", "ja", "ar-Latn", "az", "pa", "tlh")} == {"ltr"}
