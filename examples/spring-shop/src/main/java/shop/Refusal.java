package shop;

import org.springframework.http.HttpStatus;

/** Rolls the transaction back, so a cart is sold whole or not at all. */
class Refusal extends RuntimeException {
  private static final long serialVersionUID = 1L;

  final HttpStatus status;

  Refusal(HttpStatus status, String why) {
    super(why);
    this.status = status;
  }
}
