// Original file: proto/fenceline/v1/lock_service.proto

import type { Long } from '@grpc/proto-loader';

export interface AcquireResponse {
  'leaseToken'?: (string);
  'fencingToken'?: (number | string | Long);
  'ttlMs'?: (number);
  'waitedMs'?: (number);
  'alreadyHeld'?: (boolean);
  'longTtlMs'?: (number | string | Long);
}

export interface AcquireResponse__Output {
  'leaseToken': (string);
  'fencingToken': (number);
  'ttlMs': (number);
  'waitedMs': (number);
  'alreadyHeld': (boolean);
  'longTtlMs': (number);
}
