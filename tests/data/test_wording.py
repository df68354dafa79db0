from simverdict.data.wording import listed


def test_semicolons_part_only_names_that_hold_a_comma_outside_a_number():
    assert listed(["within in 1,484", "undecided in 16"]) == "within in 1,484 and undecided in 16"
    assert listed(["Wye, 1 day ahead", "Usk, 2 days ahead"]) == "Wye, 1 day ahead; and Usk, 2 days ahead"
