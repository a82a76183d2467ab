// Original file: proto/fenceline/v1/lock_service.proto

import type { Long } from '@grpc/proto-loader';

export interface HoldResponse {
  'leaseToken'?: (string);
  'fencingToken'?: (number | string | Long);
  'ttlMs'?: (number);
  'waitedMs'?: (number);
  'alreadyHeld'?: (boolean);
}

export interface HoldResponse__Output {
  'leaseToken': (string);
  'fencingToken': (number);
  'ttlMs': (number);
  'waitedMs': (number);
  'alreadyHeld': (boolean);
}
