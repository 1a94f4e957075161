import sandslam


def test_it_conforms():
    sandslam.check_frontend("gradients")
