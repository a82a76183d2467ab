package dev.fenceline;

import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;

/**
 * The request or task that a thread is working on. A pooled thread goes from one to the next, and a
 * lease that the first left to run out must not roll back the second.
 *
 * @param request stands for a web request, or is null
 * @param stack outside a request, the calls in progress, innermost first
 */
record Job(Object request, List<Call> stack) {
  /** Reading the stack takes time, which only a {@link CommitGuard} has a use for. */
  static final AtomicBoolean IS_NEEDED = new AtomicBoolean();

  record Call(String type, String method, int position) {}

  /** Null if no job is needed. */
  static Job current() {
    if (!IS_NEEDED.get()) {
      return null;
    }
    Object request = currentRequest();
    return new Job(request, request == null ? currentStack() : List.of());
  }

  /**
   * No executor tells when a task ends, but the stack can: if the same place in a method now calls
   * a different method, the earlier call has returned. Two runs of the same code look like one.
   */
  boolean isRunning() {
    if (request != null) {
      return request == currentRequest();
    }
    List<Call> now = currentStack();
    for (int depth = 1; depth <= Math.min(stack.size(), now.size()); depth++) {
      Call then = stack.get(stack.size() - depth);
      Call call = now.get(now.size() - depth);
      if (!call.equals(then)) {
        return call.type.equals(then.type) && call.method.equals(then.method);
      }
    }
    return true;
  }

  private static List<Call> currentStack() {
    return StackWalker.getInstance()
        .walk(
            frames ->
                frames
                    .map(
                        at ->
                            new Call(at.getClassName(), at.getMethodName(), at.getByteCodeIndex()))
                    .toList());
  }

  private static Object currentRequest() {
    return Libraries.SPRING_WEB ? WebRequest.id() : null;
  }

  private static final class WebRequest {
    private static final String KEY = Job.class.getName();

    /** An attribute, since servers wrap and reuse the request's own object. */
    static Object id() {
      RequestAttributes request = RequestContextHolder.getRequestAttributes();
      if (request == null) {
        return null;
      }
      try {
        Object id = request.getAttribute(KEY, RequestAttributes.SCOPE_REQUEST);
        if (id == null) {
          id = new Object();
          request.setAttribute(KEY, id, RequestAttributes.SCOPE_REQUEST);
        }
        return id;
      } catch (IllegalStateException handedOnFromAFinishedRequest) {
        return null;
      }
    }
  }
}
