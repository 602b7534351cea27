from fashion_browser.library.library import Library


def test_label_edits_and_their_undoing_outlive_a_restart(tmp_path):
    with Library(tmp_path) as library:
        log = library.label_log("one")
        numbers = [log.append({"row": row}) for row in range(3)]
        log.withdraw(numbers[1])
    with Library(tmp_path) as library:
        assert library.label_log("one").numbered() == {numbers[0]: {"row": 0}, numbers[2]: {"row": 2}}
        assert library.label_log("two").entries() == []
